; r25:r22 / r21:r18 => quotient r21:r18, remainder r25:r22. It changes X and Z, and keeps r0 and T.
; The remainder grows in Z:X, and r1 counts the bits that are left.
	ldi r26, 32
	mov r1, r26
	clr r26
	clr r27
	movw r30, r26
.if QUICK
; Bytes of the quotient that are zero take one round each.
1:	cp r25, r18
	cpc r26, r19
	cpc r27, r20
	cpc r30, r21
	brsh 2f
	mov r31, r30
	mov r30, r27
	mov r27, r26
	mov r26, r25
	mov r25, r24
	mov r24, r23
	mov r23, r22
	ldi r22, 8
	sub r1, r22
	ldi r22, 0
	brne 1b
	rjmp 8f
2:	cpi r20, 1
	cpc r21, r31
	brsh 6f
; The divisor has two bytes, and so has the remainder but for a carry.
3:	lsl r22
	rol r23
	rol r24
	rol r25
	rol r26
	rol r27
	brcs 4f
	cp r26, r18
	cpc r27, r19
	brlo 5f
4:	sub r26, r18
	sbc r27, r19
	inc r22
5:	dec r1
	brne 3b
	rjmp 8f
.endif
6:	lsl r22
	rol r23
	rol r24
	rol r25
	rol r26
	rol r27
	rol r30
	rol r31
	cp r26, r18
	cpc r27, r19
	cpc r30, r20
	cpc r31, r21
	brlo 7f
	sub r26, r18
	sbc r27, r19
	sbc r30, r20
	sbc r31, r21
	inc r22
7:	dec r1
	brne 6b
8:	movw r18, r22
	movw r20, r24
	movw r22, r26
	movw r24, r30
	ret
